if(SKIFF_SHARED)
  add_library(skiff_mpi SHARED mpi_group.cc)
  target_link_options(skiff_mpi PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
else()
  add_library(skiff_mpi STATIC mpi_group.cc)
endif()
add_library(skiff::mpi ALIAS skiff_mpi)
set_target_properties(skiff_mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH "$ORIGIN"
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(skiff_mpi PRIVATE ${PROJECT_SOURCE_DIR}
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(skiff_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(skiff_mpi PUBLIC skiff::skiff PRIVATE fmt::fmt MPI::MPI_C)

# NCCL is loaded at run time, so only its header is needed.
if(SKIFF_WITH_CUDA)
  find_path(SKIFF_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
            DOC "The folder of NCCL's header, or OFF to do without")
endif()
if(SKIFF_WITH_CUDA AND SKIFF_NCCL_INCLUDE_DIR)
  target_sources(skiff_mpi PRIVATE nccl_group.cc)
  target_include_directories(skiff_mpi SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${SKIFF_NCCL_INCLUDE_DIR})
else()
  target_sources(skiff_mpi PRIVATE no_nccl.cc)
endif()
