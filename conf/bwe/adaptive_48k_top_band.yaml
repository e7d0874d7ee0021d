# The bundled model's lattice, last phase. Few recordings reach far above 8 kHz, and the
# bands there are few and wide, so they are given more weight.
base: adaptive_48k.yaml
losses:
  envelope: {3000: 1.0, 5000: 1.5, 8000: 2.0, 14000: 7.0}
  transients: 0.5
  loudness: 4.0
  harmonics: {3500: 3.0, 5500: 10.0, 9000: 25.0}
  overshoot: {3500: 1.0, 4500: 2.5}

optim_conf: {lr: 8.0e-4}
scheduler_conf: {T_max: 4}
max_epoch: 4
