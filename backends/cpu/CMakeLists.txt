weft_add_part(cpu LIBRARIES TBB::tbb hwy::hwy)
