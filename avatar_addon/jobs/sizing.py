def pack_to_size():
    pass
