"""What the commands do, as functions. `evohtm` exports them."""
