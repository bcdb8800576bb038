"""Statistics over stored runs. Results are numbers and typed objects; summaries/ words them."""
