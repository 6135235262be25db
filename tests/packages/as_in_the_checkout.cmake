# Copies the nanobind that pip fetched, and Python's headers, to where the checkout has its own.
# ccache then sees the paths of the plain build, and has the module's objects.
function(copy_as_in_the_checkout from checkout_path result)
  cmake_path(RELATIVE_PATH checkout_path BASE_DIRECTORY "${CHECKOUT}" OUTPUT_VARIABLE relative)
  if(relative MATCHES "^\\.\\.")
    set(${result} "${from}" PARENT_SCOPE)
  else()
    file(COPY "${from}/" DESTINATION "${PROJECT_SOURCE_DIR}/${relative}")
    set(${result} "${PROJECT_SOURCE_DIR}/${relative}" PARENT_SCOPE)
  endif()
endfunction()

execute_process(COMMAND "${Python_EXECUTABLE}" -c "import nanobind; print(*nanobind.__path__)"
                OUTPUT_VARIABLE fetched OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
copy_as_in_the_checkout("${fetched}" "${CHECKOUT_NANOBIND}" nanobind)
set(nanobind_DIR "${nanobind}/cmake")
copy_as_in_the_checkout("${Python_INCLUDE_DIR}" "${Python_INCLUDE_DIR}" Python_INCLUDE_DIR)
