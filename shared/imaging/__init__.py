"""Images as arrays: geometry, grey scale, views, CAD marks, the breast's outline and JPEG 2000."""
