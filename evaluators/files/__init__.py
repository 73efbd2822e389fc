"""Reading and writing files: policies, stored studies, and output that is written whole or not at all."""
