"""From sources to vectors, in bounded chunks, on threads or a cluster."""
