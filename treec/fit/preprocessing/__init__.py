"""Pipeline steps that clean a table, select its columns and group its free text."""
