"""Reading a BIDS data set and its fMRIPrep derivatives."""
