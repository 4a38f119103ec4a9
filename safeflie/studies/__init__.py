"""Studies: many runs, in parallel and resumable, summed up in a table and figures."""
