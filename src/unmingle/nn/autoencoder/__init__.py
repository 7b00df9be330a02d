"""The robust autoencoder of Pu, Panagakis and Pantic. Its equation (4) is in `model.py`."""
