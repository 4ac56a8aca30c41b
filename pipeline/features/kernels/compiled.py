from pipeline.compute.compiled import compiled as compiled
