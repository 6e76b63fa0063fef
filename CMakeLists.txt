cmake_minimum_required(VERSION 3.20)
project(pyboost LANGUAGES CXX)

option(PYBOOST_WERROR "Treat warnings as errors" OFF)
set(PYBOOST_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(MSVC)
  message(FATAL_ERROR "pyboost needs GCC or clang++. Set CXX=clang++ and CMAKE_GENERATOR=Ninja.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The algorithms are built apart from the bindings, so that they cannot include Python.
file(GLOB bindings CONFIGURE_DEPENDS src/cpp/bindings/*.cpp)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/cpp/*.cpp)
list(REMOVE_ITEM sources ${bindings})
add_library(algorithms OBJECT ${sources})
set_target_properties(algorithms PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(algorithms PUBLIC src/cpp)
target_link_libraries(algorithms PUBLIC Threads::Threads)
target_precompile_headers(algorithms PRIVATE
  <algorithm> <array> <chrono> <cmath> <condition_variable> <functional> <memory> <numeric>
  <optional> <span> <thread> <vector>)

# A fused multiply-add rounds differently, which would tie the model to the instruction set.
# The other two flags change no result; they let loops with comparisons vectorise.
target_compile_options(algorithms PUBLIC
  -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra -Wpedantic)

pybind11_add_module(_core NO_EXTRAS ${bindings})
target_link_libraries(_core PRIVATE algorithms)
# The bindings do no heavy work, and compile much faster with less optimisation.
target_compile_options(_core PRIVATE -O1)
target_precompile_headers(_core PRIVATE src/cpp/bindings/common.h)

set(cython_api ${CMAKE_CURRENT_SOURCE_DIR}/src/pyboost/cython_api)
add_custom_command(
  OUTPUT cython_api.cpp
  COMMAND Python::Interpreter -m cython --cplus ${cython_api}.pyx --output-file cython_api.cpp
  DEPENDS ${cython_api}.pyx ${cython_api}.pxd
  VERBATIM)
Python_add_library(cython_api MODULE WITH_SOABI cython_api.cpp)
target_include_directories(cython_api PRIVATE src/cpp)

if(PYBOOST_WERROR)
  target_compile_options(algorithms PUBLIC -Werror)
endif()
if(PYBOOST_SANITIZE)
  set(sanitizers -fsanitize=${PYBOOST_SANITIZE} -fno-sanitize-recover=all)
  target_compile_options(algorithms PUBLIC ${sanitizers} -g1 -D_GLIBCXX_ASSERTIONS)
  target_compile_options(algorithms PRIVATE -Og)
  target_compile_options(_core PRIVATE -O0)
  target_link_options(algorithms PUBLIC ${sanitizers})
endif()

install(TARGETS _core cython_api DESTINATION pyboost)
