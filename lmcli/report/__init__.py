"""Results to the tables and sentences that every output format draws on."""
