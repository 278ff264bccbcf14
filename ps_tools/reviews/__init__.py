"""Reviews written by a chat model: their form, their quotations, and their grades against people's."""
