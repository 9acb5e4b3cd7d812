"""Who may connect: user accounts, sites, and the hub's certificate."""
