"""Reading and writing the file types that several features share."""
