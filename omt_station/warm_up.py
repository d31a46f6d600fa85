"""`python -m omt_station.warm_up` compiles the kernels, so that the first scan after installing does not wait."""

import recon.ct.warm_up
import recon.solvers.solve

if __name__ == "__main__":
    recon.ct.warm_up.warm_up()
    recon.solvers.solve.warm_up("fit")
