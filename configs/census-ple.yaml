# PLE on Census-income (KDD), with the two tasks of the MMoE and PLE papers in one model.
#   dlrm train census-ple data.train=train.csv data.test=test.csv
data:
  dense: [age, wage_per_hour, capital_gains, capital_losses, stock_dividends, num_emp, weeks_worked]
  sparse: [class_worker, det_ind_code, det_occ_code, hs_college, major_ind_code, major_occ_code, race,
    hisp_origin, sex, union_member, unemp_reason, full_or_part_emp, tax_filer_stat, region_prev_res,
    state_prev_res, det_hh_fam_stat, det_hh_summ, mig_chg_msa, mig_chg_reg, mig_move_reg, mig_same,
    mig_prev_sunbelt, fam_under_18, country_father, country_mother, country_self, citizenship,
    own_or_self, vet_question, vet_benefits, year]
  standardize: true
  buckets: 1024

tasks:
  income: {loss: bce}
  never_married: {loss: bce}

model:
  name: ple
  embedding_dim: 16
  experts: 2
  task_experts: 1
  levels: 2
  expert_mlp: [128]
  top_mlp: [64]
  dropout: 0.3

embedding:
  l2: 0.001

optimizer:
  name: adam
  lr: 0.005
  decay_steps: 1000

train:
  batch_size: 2048
  steps: 1000 # ten epochs

output: runs/census-ple
