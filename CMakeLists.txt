# Builds the C in generated/, and runs it under ctest. It needs no Python.
cmake_minimum_required(VERSION 3.16)
project(treec_generated C)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  add_compile_options(-Wall -Wextra -Wconversion -pedantic)
endif()

add_library(thesis generated/cart.c generated/chaid.c generated/exhaustive_chaid.c)
target_include_directories(thesis PUBLIC generated)

add_executable(second_opinion examples/second_opinion.c)
target_link_libraries(second_opinion PRIVATE thesis)

enable_testing()
add_test(NAME self_tests COMMAND second_opinion)
add_test(NAME benign_biopsy COMMAND second_opinion 5 1 1 1 2 1 3 1 1)
add_test(NAME malignant_biopsy COMMAND second_opinion 8 10 10 8 7 10 9 7 1)
set_tests_properties(benign_biopsy PROPERTIES PASS_REGULAR_EXPRESSION ": benign" FAIL_REGULAR_EXPRESSION ": malignant")
set_tests_properties(malignant_biopsy PROPERTIES PASS_REGULAR_EXPRESSION ": malignant" FAIL_REGULAR_EXPRESSION ": benign")
