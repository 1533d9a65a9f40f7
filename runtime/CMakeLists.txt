weft_add_part(runtime LIBRARIES ${CMAKE_DL_LIBS})
