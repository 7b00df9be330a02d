"""From masks to tracks and events. `tracker` joins the stages."""
