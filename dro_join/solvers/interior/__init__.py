"""One primal-dual interior-point run, in which atoms enter as they are found."""
