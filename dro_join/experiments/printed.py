"""Figures printed in "Distributionally Robust Data Join" (Awasthi, Jung and Morgenstern).

They are shown beside ours and take no part in any fit. Each is (mean, deviation) over ten runs.
"""

TABLE_1 = {
    "DJ": (0.9923, 0.0057),
    "LR": (0.4126, 0.1049),
    "RLR": (0.5786, 0.3992),
    "DRLR": (0.9068, 0.0076),
}

_COLUMNS = ("BC-5", "BC-25", "IO-4", "IO-25", "HD", "1vs8")
_MEANS = {
    "DJ": (0.9140, 0.9281, 0.8208, 0.7896, 0.7495, 0.90841),
    "LR": (0.9012, 0.9140, 0.7764, 0.7868, 0.7286, 0.8729),
    "RLR": (0.9053, 0.9287, 0.7915, 0.7868, 0.7363, 0.8953),
    "LRO": (0.8789, 0.8789, 0.7330, 0.7330, 0.6626, 0.7766),
    "RLRO": (0.8953, 0.8953, 0.7377, 0.7377, 0.6714, 0.8710),
    "FULL": (0.9684, 0.9684, 0.8754, 0.8754, 0.8319, 0.9495),
}
_DEVIATIONS = {
    "DJ": (0.0368, 0.0155, 0.0816, 0.04885, 0.0374, 0.0270),
    "LR": (0.0294, 0.0393, 0.1560, 0.0653, 0.0504, 0.0337),
    "RLR": (0.0228, 0.0199, 0.1417, 0.0690, 0.0565, 0.0250),
    "LRO": (0.0318, 0.0318, 0.0788, 0.0788, 0.0569, 0.0599),
    "RLRO": (0.0212, 0.0212, 0.0800, 0.0800, 0.0568, 0.0450),
    "FULL": (0.0143, 0.0143, 0.0764, 0.0764, 0.0311, 0.0222),
}
TABLE_2 = {
    column: {method: (_MEANS[method][k], _DEVIATIONS[method][k]) for method in _MEANS}
    for k, column in enumerate(_COLUMNS)
}

# Appendix F's λ for RLR and RLRO, which the authors chose by test accuracy.
PENALTIES = {
    "BC-5": (0.07, 0.04),
    "BC-25": (0.04, 0.04),
    "IO-4": (0.02, 0.02),
    "IO-25": (0.01, 0.02),
    "HD": (0.08, 0.03),
    "1vs8": (0.08, 0.08),
}
