"""Text generation: one continuous-batching engine, and a client for inference servers."""
