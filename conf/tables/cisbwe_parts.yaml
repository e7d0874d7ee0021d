# What each part of CIS-BWE adds, at 4 -> 16 kHz. The first row is also in cisbwe_16k.yaml.
title: The parts of CIS-BWE
recipe: vctk/bwe1
options: {train_config: conf/bwe/cisbwe_16k.yaml}
models:
  cisbwe: {}
  no_chaos: {train_config: conf/bwe/cisbwe_16k_no_chaos.yaml}
  mpd_for_chaos: {train_config: conf/bwe/cisbwe_16k_mpd.yaml}
  only_mrld: {train_args: "--critics '[{name: mrld, weight: 0.1}]'"}
  only_msdfa: {train_args: "--critics '[{name: msdfa, weight: 0.1}]'"}
  only_mrad: {train_args: "--critics '[{name: mrad, weight: 0.1}]'"}
  only_mrpd: {train_args: "--critics '[{name: mrpd, weight: 0.1}]'"}
  no_lattice: {train_args: --generator_conf lattice=false}
  convnext: {train_args: --generator_conf block=convnext}
settings:
  4k: {}
