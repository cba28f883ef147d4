def share_known(names):
    return 0.0
