# conda env create -f environment.yml && conda activate specrec && specrec
name: specrec
channels:
  - conda-forge
dependencies:
  - python=3.14
  - jupyterlab
  - panel
  - holoviews
  - xarray
  - numpy
  - scipy
  - pip
  - pip:
      - --editable .[munsell]
