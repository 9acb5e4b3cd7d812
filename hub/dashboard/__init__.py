"""The admin's dashboard: pages drawn on the server, with no outside assets."""
