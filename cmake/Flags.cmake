# Compiler flags for everything in this project.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wvla
                    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes>)
# These overrule CFLAGS and an enclosing project. Fast math or a fused multiply-add would change
# results, and the library's internal names can be made local only in machine code.
add_compile_options(-fno-fast-math -ffp-contract=off -fno-lto)
add_link_options(-fno-fast-math) # or loading the library could flush the process's subnormals to 0
foreach(config "" _DEBUG _RELEASE _RELWITHDEBINFO _MINSIZEREL)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION${config} OFF)
endforeach()
if(C10D_WERROR)
  add_compile_options(-Werror)
endif()
if(C10D_SANITIZE)
  add_compile_options(-fsanitize=${C10D_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${C10D_SANITIZE})
endif()
if(C10D_COVERAGE)
  add_compile_options(--coverage)
  add_link_options(--coverage)
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
