add_subdirectory(record)
add_subdirectory(analysis)
add_subdirectory(report)
