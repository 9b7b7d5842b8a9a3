"""Files: reading and writing pictures with everything that must survive an edit."""
