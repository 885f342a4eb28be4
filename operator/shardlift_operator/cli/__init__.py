"""The `shardlift` command. Each subcommand has a module of its name, with a function `command`."""
