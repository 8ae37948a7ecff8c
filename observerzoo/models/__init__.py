"""What an observer is: noise, decision rule, parameters and priors. Nothing here samples."""
