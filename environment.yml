# All that Tilewood needs to build, for a machine where you are not root. docs/install.md has the commands.
name: tilewood
channels: [conda-forge]
dependencies:
  - c-compiler
  - cmake
  - make
  - pkg-config
  - openmpi
  - hdf5=*=mpi_openmpi*
  - libgdal-core
  - libgdal-hdf5
  - libgdal-netcdf
  - libgdal-jp2openjpeg
  - libdeflate
  - glib
  - gsl
  - jansson
  - yaml
  - zlib
  - libxgboost=*=cpu*
  - libsvm
  - onnxruntime-cpp=*=*cpu*
