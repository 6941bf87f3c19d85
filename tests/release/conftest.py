# The exported tests in it are stored files. test_stored_data.py runs copies of them.
collect_ignore = ["stored"]
