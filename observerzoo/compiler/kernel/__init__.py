"""From a record to machine code that averages it over draws."""
