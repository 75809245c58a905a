"""A notebook debugger for Apache TVM."""
