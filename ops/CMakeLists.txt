weft_add_part(ops LIBRARIES hwy::hwy)

# What the families share comes first, since a module's files are joined in order.
file(GLOB shared_kernels CONFIGURE_DEPENDS *.kernel)
file(GLOB family_kernels CONFIGURE_DEPENDS */*.kernel)
weft_add_kernels(weft_ops NAME op_kernels FILES ${shared_kernels} ${family_kernels})
