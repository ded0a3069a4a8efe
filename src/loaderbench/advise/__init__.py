"""Which pipeline to build: a model fitted to stored runs, and the choice made with it."""
