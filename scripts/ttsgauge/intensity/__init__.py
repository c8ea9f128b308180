"""The intensity test: does a system's knob really go weak < medium < strong?"""
