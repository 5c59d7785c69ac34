from specrec_dashboard.cli.main import main

main()
