weft_add_part(cpu LIBRARIES TBB::tbb hwy::hwy ${WEFT_FIBER_LIBRARY})
