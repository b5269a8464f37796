from setuptools import find_packages, setup

# The reference set lives at the top level of the repository and ships inside the package.
setup(
    packages=[*find_packages(include=["dro_join*"]), "dro_join.reference_solutions"],
    package_dir={"dro_join": "dro_join", "dro_join.reference_solutions": "reference_solutions"},
)
