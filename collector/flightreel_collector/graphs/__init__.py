"""The known graphs, and the runners that offer them."""
