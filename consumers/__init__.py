"""The services: grader, aggregator, gate and web page, and what starts them."""
