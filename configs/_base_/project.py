custom_imports = dict(imports=['mmcompletr.datasets', 'mmcompletr.engine', 'mmcompletr.models'])
randomness = dict(seed=0)
