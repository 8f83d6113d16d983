"""The stages of --split that differ from those of --local. They follow BWA-MEM's rules.

They find one alignment for each read. search/supplementary.py sends what that leaves clipped through the
same stages again, as reads of their own.
"""
