"""What both the clinic's window and the reader's show. Servers import none of it."""
