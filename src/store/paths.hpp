#pragma once

#include "base/fs/volume.hpp"
