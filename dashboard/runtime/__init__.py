"""Services of the host process: child processes, the allocator and the download route."""
