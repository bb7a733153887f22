"""Where and when problems are solved: in this process, in local workers or on a Dask cluster.

A TaskQueue hands out the problems that can start. A WorkerPool says which workers there should
be, and `dispatch` keeps each of them busy from a thread of its own. No result depends on this.
"""
