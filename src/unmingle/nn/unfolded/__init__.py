"""refRPCA-Net and CORONA. Equations (9) and (10) of the paper are `unmingle.prox.l1_l1`."""
