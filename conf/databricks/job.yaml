# The options of the bundle's job, besides the source, target and folders. conf/job.yaml shows more.
train:
  minutes: 60
refresh:
  max_age_days: 30
  accept: []
