weft_add_part(ops LIBRARIES hwy::hwy)
