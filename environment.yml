# The conda route: conda-forge brings the OpenCL driver, pip brings tensorlab and the notebook tools.
name: tensorlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pocl-cpu
  - pyopencl
  - numpy
  - pip
  - pip:
      - .[onnx]  # not [lab], which would bring a second PoCL
      - anywidget
      - ipywidgets
      - jupyterlab
      - matplotlib
