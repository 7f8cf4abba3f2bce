find_path(TLENS_CUPTI_INCLUDE cupti.h REQUIRED
          HINTS ${PROJECT_SOURCE_DIR}/.deps/nvidia/nvidia/cu13/include
          PATHS /usr/local/cuda/include /usr/local/cuda/extras/CUPTI/include
          DOC "The folder with cupti.h")
find_path(TLENS_CUDA_INCLUDE cuda.h REQUIRED HINTS ${TLENS_CUPTI_INCLUDE}
          PATHS /usr/local/cuda/include DOC "The folder with cuda.h")
add_library(tlens_cupti_headers INTERFACE)
target_include_directories(tlens_cupti_headers SYSTEM INTERFACE ${TLENS_CUPTI_INCLUDE} ${TLENS_CUDA_INCLUDE})

# Only the files in cupti/ can see NVIDIA's headers.
file(GLOB cupti_sources CONFIGURE_DEPENDS cupti/*.c)
add_library(tlens_capture_cupti OBJECT ${cupti_sources})
target_link_libraries(tlens_capture_cupti PRIVATE tlens_cupti_headers)
set_target_properties(tlens_capture_cupti PROPERTIES
  C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)

# The library lives in the user's process, so it links nothing but libc.
file(GLOB sources CONFIGURE_DEPENDS *.c collectives/*.c host/*.c ipc/*.c operators/*.c policy/*.c)
add_library(tlens_capture MODULE ${sources})
target_link_libraries(tlens_capture PRIVATE tlens_capture_cupti Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(tlens_capture PRIVATE LINKER:-z,nodelete)
set_target_properties(tlens_capture PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tlens)
install(TARGETS tlens_capture LIBRARY DESTINATION lib/tlens)
